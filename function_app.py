"""The Azure Functions bindings. A photo's way goes on in shared/woodqc/service/handler.py."""

from woodqc.starting import hurried_imports

with hurried_imports():
    import azure.functions as func

    from woodqc.service.app import handler, sweep
    from woodqc.settings import CONNECTION, POISON_QUEUE, QUEUE

app = func.FunctionApp()


@app.queue_trigger(arg_name="message", queue_name=QUEUE, connection=CONNECTION)
def inspect_upload(message: func.QueueMessage) -> None:
    """Event Grid puts a BlobCreated event here for every upload. If this raises, the host tries again."""
    handler().on_message(message.get_body())


@app.queue_trigger(arg_name="message", queue_name=POISON_QUEUE, connection=CONNECTION)
def report_poison(message: func.QueueMessage) -> None:
    """The host moves an event here after its last try, so that the photo still gets a result."""
    handler().on_poison(message.get_body())


@app.timer_trigger(arg_name="timer", schedule="0 */5 * * * *")
def sweep_uploads(timer: func.TimerRequest) -> None:
    """Announces the uploads whose event never came."""
    sweep()


@app.route("{*route}", auth_level=func.AuthLevel.ANONYMOUS)
async def web(req: func.HttpRequest) -> func.HttpResponse:
    """The API and the page. The platform signs people in, and shared/woodqc/web/gate.py refuses all others."""
    from woodqc.web.azure import answer  # Instances that only read the queue never load FastAPI.

    return await answer(req)

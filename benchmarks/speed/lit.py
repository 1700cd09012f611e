"""LitServe around the plain script: python -m benchmarks.speed.lit NETWORK FOLDER PORT WORKERS"""

import base64
import io
import sys
import uuid

import litserve

from benchmarks.speed import plain


class Masks(litserve.LitAPI):
    def __init__(self, network, folder):
        super().__init__()
        self.file, self.folder = network, folder

    def setup(self, device):
        self.network = plain.on_onnxruntime(self.file)

    def decode_request(self, request):
        return io.BytesIO(base64.b64decode(request["photo"]))

    def predict(self, photo):
        return {"shares": plain.mask(self.network, photo, f"{self.folder}/{uuid.uuid4()}.png")}


if __name__ == "__main__":
    network, folder, port, workers = sys.argv[1:]
    server = litserve.LitServer(Masks(network, folder), accelerator="cpu", workers_per_device=int(workers))
    server.run(host="127.0.0.1", port=int(port), generate_client_file=False, log_level="warning")

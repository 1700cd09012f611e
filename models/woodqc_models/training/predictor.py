"""A network's own answers, in PyTorch: what a model file is held against."""

import numpy as np
import torch

from woodqc.inspection import pictures
from woodqc.inspection.grade import median_grade
from woodqc.inspection.photo import decode
from woodqc.inspection.subject import Subject
from woodqc_models.evaluation.predictions import Prediction, Predictor
from woodqc_models.networks.build import Network
from woodqc_models.networks.pyramids import enlarge


def network_predictor(network: Network, subject: Subject) -> Predictor:
    view = subject.view

    @torch.no_grad()
    def predict(data: bytes) -> Prediction:
        photo = decode(data, [view])
        outputs = network.explain(network.encoder(torch.tensor(photo.pixels(view)[None])))
        saliency, _ = pictures.encode(
            pictures.saliency(pictures.preview(photo), outputs["saliency"][0].numpy(), view.crop)
        )
        if subject.task == "grade":
            probabilities = outputs["probabilities"][0].numpy()
            return Prediction(np.array(median_grade(probabilities), np.uint8), probabilities, saliency=saliency)
        left, top, right, bottom = view.crop.box(photo.size)
        mask = np.full(photo.size[::-1], subject.outside_id, np.uint8)
        mask[top:bottom, left:right] = enlarge(outputs["scores"], (bottom - top, right - left))[0].max(0).indices
        return Prediction(mask, saliency=saliency)

    return predict

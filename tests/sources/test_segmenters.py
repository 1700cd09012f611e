"""segmentation_models.pytorch and transformers."""

import numpy as np
import pytest
import safetensors.torch
import segmentation_models_pytorch as smp
import torch
import transformers

from tests.sources.conftest import CLASSES, SEGMENTER, assert_masks, imagenet_batch, in_its_library, photo, randomised
from woodqc.errors import WoodqcError

SMP = SEGMENTER | {"width": 96, "height": 64, "resize": "bilinear", "normalise": "imagenet"}
RECORDED = {key: value for key, value in SEGMENTER.items() if key != "labels"}
STAGES = ["stage1", "stage2", "stage3", "stage4"]
LABELS = {"id2label": dict(enumerate(CLASSES))}


@torch.no_grad()
def test_an_smp_folder(serve, tmp_path):
    model = randomised(smp.Unet("resnet18", 3, None, decoder_channels=(16, 8, 8), classes=3))
    model.save_pretrained(tmp_path / "unet")
    served = serve(tmp_path / "unet", SMP)
    assert_masks(served, model(imagenet_batch((96, 64))))
    assert list(served[1].result.defects.shares) == ["Rot"]
    with pytest.raises(WoodqcError, match=r"(?s)background:.*sound:"):
        in_its_library(tmp_path / "unet", {key: SMP[key] for key in SMP.keys() - {"background", "sound"}})


@torch.no_grad()
def test_bare_smp_weights_with_one_output(tmp_path):
    model = randomised(smp.Linknet("resnet18", encoder_weights=None))
    state = {f"model.{key}": weight for key, weight in model.state_dict().items()}
    torch.save({"state_dict": state | {"mean": torch.ones(3)}}, path := tmp_path / "m.ckpt")
    facts = SMP | {"architecture": "Linknet", "encoder": "resnet18", "labels": ["Crosscut", "Rot"], "background": ""}
    with pytest.raises(WoodqcError, match="unexpected: 'mean'"):
        in_its_library(path, facts)
    logits = model(imagenet_batch((96, 64)))[0, 0]
    np.testing.assert_allclose(
        in_its_library(path, facts | {"leave_out": ["mean"]})["scores"], [-logits, logits], atol=1e-5
    )


@torch.no_grad()
def test_a_transformers_upernet(serve, tmp_path):
    backbone = transformers.ConvNextConfig(hidden_sizes=[8, 8, 16, 16], depths=[1] * 4, out_features=STAGES)
    config = transformers.UperNetConfig(backbone_config=backbone, hidden_size=8, auxiliary_in_channels=16, **LABELS)
    model, folder = randomised(transformers.UperNetForSemanticSegmentation(config)), tmp_path / "upernet"
    processor = transformers.SegformerImageProcessorPil(size={"width": 96, "height": 64}, image_std=[0.3, 0.2, 0.4])
    for part in (model, processor):
        part.save_pretrained(folder)
    assert_masks(serve(folder, RECORDED), model(**processor(photo(), return_tensors="pt")).logits)

    with pytest.raises(WoodqcError, match="in that order"):
        in_its_library(folder, SEGMENTER | {"labels": CLASSES[::-1]})
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights["stray"] = weights.pop("decode_head.classifier.bias")
    safetensors.torch.save_file({key: weight.clone() for key, weight in weights.items()}, folder / "model.safetensors")
    with pytest.raises(WoodqcError, match=r"missing: 'decode_head\.classifier\.bias'\n  unexpected: 'stray'"):
        in_its_library(folder, RECORDED)


@torch.no_grad()
def test_a_transformers_mask2former(serve, tmp_path):
    backbone = transformers.SwinConfig(
        embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_features=STAGES
    )
    widths = dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim", "encoder_feedforward_dim"], 32)
    depths = {"encoder_layers": 1, "decoder_layers": 2, "dim_feedforward": 32, "num_queries": 5}
    config = transformers.Mask2FormerConfig(backbone_config=backbone, **widths, **depths, **LABELS)
    model, folder = randomised(transformers.Mask2FormerForUniversalSegmentation(config)), tmp_path / "mask2former"
    processor = transformers.Mask2FormerImageProcessorPil(size={"width": 128, "height": 64})
    for part in (model, processor):
        part.save_pretrained(folder)
    outputs = model(**processor(photo(), return_tensors="pt"))
    (found,) = processor.post_process_semantic_segmentation(outputs, return_segmentation_scores=True)
    assert_masks(serve(folder, RECORDED), found["segmentation_scores"][None])

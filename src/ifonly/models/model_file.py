"""The file in which `train` keeps a model or a detector."""

from ifonly.storage.tensor_file import TensorFile

MODEL_FILE = TensorFile(
    "ifonly-model",
    2,
    holds="a model from 'ifonly train'",
    fix="Train it again, or give an .onnx file, module:function, or with --trust a .pkl, .joblib, "
    ".pt or .pt2 file.",
    oldest=1,
)

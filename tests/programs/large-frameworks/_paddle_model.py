# Saves a small network that takes images of any size, as model.pdmodel and model.pdiparams.
import paddle
from paddle import nn

layers = nn.Sequential(
    nn.Conv2D(3, 8, 3, padding=1),
    nn.BatchNorm2D(8),
    nn.ReLU(),
    nn.Conv2D(8, 8, 3, padding=1),
    nn.ReLU(),
    nn.AdaptiveAvgPool2D(1),
    nn.Flatten(),
    nn.Linear(8, 10),
)
layers.eval()
paddle.jit.save(layers, "model", input_spec=[paddle.static.InputSpec([None, 3, None, None], "float32", "x")])

from .camera.psf import Airy as Airy
from .camera.psf import MeasuredPSF as MeasuredPSF
from .pipeline.options import Options as Options
from .stack.errors import InputError as InputError
from .stack.stack import Stack as Stack

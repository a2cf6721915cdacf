"""The parts of a result that a training workload adds."""

from simcore.spec.base import Document


class ModelReport(Document):
    parameters: int
    active_parameters: int


class TrainingReport(Document):
    tokens_per_step: int
    tokens_per_s: float

"""Prediction, retrieval and curation over the partitions of a Dask DataFrame."""

from cbr.dask.base import PartitionedBase
from cbr.dask.predicting import predict

__all__ = ["PartitionedBase", "predict"]

"""A detector in the style of YOLO with seeded weights, through the TorchScript exporter."""

from detector import export_detector
from support.recording import Reference, save

feeds = export_detector()
reference = Reference()
save(runs=[reference.record(batch) for batch in feeds])

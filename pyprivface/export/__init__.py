"""From a profile, a backbone and labelled photos to a release. Needs the 'export' extra, but not torch."""

from pyprivface.errors import needs_extra

with needs_extra("export"):
    from pyprivface.export.publish import Exported, export_release
    from pyprivface.models.images import Pixels

__all__ = ["Exported", "Pixels", "export_release"]

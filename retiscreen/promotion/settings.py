"""The settings that every promotion has."""

from retiscreen.io.settings import Place, Section, Share


class GateSettings(Section):
    store: Place | None = None
    """An s3://bucket/prefix or a folder for versions. By default `models` under export_masks.url, or else store/."""
    min_auroc: Share = 0.75
    """On validation. While it is over 0.5, the 95% interval must also leave out chance."""
    min_sensitivity: Share = 0.85
    """On validation, at the default operating point."""
    min_specificity: Share = 0.3
    """Likewise."""
    tolerance: Share = 0
    """How far behind the champion a model may be."""

    def store_beside(self, export: str | None) -> str:
        """`export` is where the masks are published."""
        return self.store or (f"{export.rstrip('/')}/models" if export else "store")

"""All the settings of a workspace for photographs, one section a stage."""

from retiscreen.data.settings import DownloadSettings, PreprocessSettings, SplitSettings
from retiscreen.evaluation.settings import CalibrateSettings, EvaluateSettings, PromoteSettings
from retiscreen.io.settings import Section
from retiscreen.prediction.settings import ExportSettings
from retiscreen.training.settings import TrainSettings


class Settings(Section):
    download: DownloadSettings = DownloadSettings()
    split: SplitSettings = SplitSettings()
    preprocess: PreprocessSettings = PreprocessSettings()
    train: TrainSettings = TrainSettings()
    calibrate: CalibrateSettings = CalibrateSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    promote: PromoteSettings = PromoteSettings()
    export_masks: ExportSettings = ExportSettings()

    @property
    def store(self) -> str:
        return self.promote.store_beside(self.export_masks.url)

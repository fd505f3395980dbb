"""Commands import the model package only as they run, so that `--help` is quick."""


def import_only_what_scoring_needs() -> None:
    """To be called before any other import, by a command that trains nothing."""
    from retiscreen.models.quick_import import import_timm_without_the_compiler

    import_timm_without_the_compiler()

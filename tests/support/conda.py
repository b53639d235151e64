"""Programs that Debian lacks, from conda-forge. They are installed once, into the build folder."""
import shutil

from support import BUILD, exclusively, run

INSTALL_TIME_LIMIT = 1200


def can_install():
    return shutil.which("micromamba") is not None


def installed(*packages):
    """The bin folder of an environment with these packages, such as "python=3.13"."""
    prefix = BUILD / "conda" / "_".join(packages).replace("=", "-")
    prefix.parent.mkdir(exist_ok=True)
    with exclusively(prefix.parent / "lock"):
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)  # an earlier try may have been cut short
            run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
                "--override-channels", "--channel", "conda-forge", *packages,
                timeout=INSTALL_TIME_LIMIT)
            (prefix / "complete").touch()
    return prefix / "bin"

"""The long form of the comparison with going directly. Usage: direct.py [SEED] [NAME]..."""
import concurrent.futures
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from comparison.play import compare  # noqa: E402
from comparison.scenes import SCENES  # noqa: E402
from lab.identity import Identity  # noqa: E402
from lab.lab import Lab  # noqa: E402


def score(scene, seed, intercepts):
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder), Identity(Path(folder)), intercepts) as lab:
        return compare(lab, scene, seed, is_long=True)


def main(arguments):
    seed = int(arguments.pop(0)) if arguments and arguments[0].isdigit() else 1
    scenes = [scene for scene in SCENES if not arguments or scene.__name__.lower() in arguments]
    if not scenes:
        sys.exit("The names are: " + " ".join(scene.__name__.lower() for scene in SCENES))
    # More at once would make the clients late.
    with concurrent.futures.ProcessPoolExecutor(4) as pool:
        scores = list(pool.map(score, *zip(*((scene, seed, tls) for scene in scenes for tls in (False, True)))))
    print("| Scene | Calls | Good directly | Through retryd | HTTPS: calls | Directly | Through retryd |")
    print("|---" * 7 + "|")
    for scene, plain, secure in zip(scenes, scores[::2], scores[1::2]):
        print("|", " | ".join(map(str, [scene.__doc__, *plain, *secure])), "|")
    return any(each.proxied < each.direct for each in scores)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Public data sets by name: from the folder `RULELANG_DATA`, or downloaded once and checked."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rulelang.errors import DataError
from rulelang.runtime.cache import cache_folder, keep

HOST = "https://raw.githubusercontent.com"
"""Where the files come from, unless `RULELANG_MIRROR` names a server with the same paths."""


@dataclass(frozen=True)
class File:
    path: str
    """Its place under `RULELANG_DATA`, and in the cache."""
    sha256: str
    origin: str
    """The repository, the commit and the path that it is pinned to."""
    dropped: tuple[str, ...] = ()
    """The names of records that are left out."""


@dataclass(frozen=True)
class DataSet:
    about: str
    credit: str
    terms: str
    files: tuple[File, ...]


_QIAN_TRAIN = File(
    "qian-sejnowski/protein-secondary-structure.train",
    "089030a3224116ffce9972c945b1487f0b594705189d4b7645e9e0fb6c0b5f5a",
    "rycw22/LSTM_AlphaHelicies/"
    "ac7683acdca52e4d482f0cd324328564e739502e/protein-secondary-structure.train",
)
_QIAN_TEST = File(
    "qian-sejnowski/protein-secondary-structure.test",
    "b794c73169bc50c88826b72332653db79415d8cca234ceb7a05232cffb5f2f9d",
    "rycw22/LSTM_AlphaHelicies/"
    "ac7683acdca52e4d482f0cd324328564e739502e/protein-secondary-structure.test",
)
_CULLPDB = File(
    "cullpdb/cb6133filtered.npy.csv",
    "529a1c20b43de13c70635b5354e36015bfe96d98224d30b12f4d588865858e60",
    "idrori/cu-ssp/9fb9d1a54afa87e75fc9d70fb3bb7cc7d4009a73/model_3/cb6133filtered.npy.csv",
    dropped=("613", "940", "2264", "3496"),
)
_CB513 = File(
    "cullpdb/cb513.npy.csv",
    "3d37f92c42a881e90f4fb0afcd5c1bff233d7a2a4c95fcfed9af7bc6e2b63b54",
    "idrori/cu-ssp/9fb9d1a54afa87e75fc9d70fb3bb7cc7d4009a73/model_3/cb513.npy.csv",
)
_PROMOTERS = File(
    "promoters/promoters.data",
    "edd5f6f266ee04a78d4a8d88594e335fb8b5e8f204e63244eec3c2a9e5befd9d",
    "ekans24/Machine-Learning-Analysis-of-E.-Coli-Promoter-Gene-Sequences/"
    "c7885e77d61b519e2697b77e2981434e0c652b6f/data/promoters.data",
)
_SPLICE = File(
    "splice/splice.data",
    "ebbae10c85d3c285e2a2489a37e42bc2ee8d91d15005e391a9962fa3389a114f",
    "VladDumitru22/dna-splice-junction-svm/"
    "bfa2ff2e00a2c1d3224f0ac4eec792423dc91f5e/data/splice.data",
)
_ROOM_TRAIN = File(
    "occupancy/datatraining.txt",
    "b2c4d0ce2b9e4e453c476f7125ef31aeec2d1f5c7f5572d0e80de3df6521ab56",
    "LuisM78/Occupancy-detection-data/ba2b1d7b53a71292ff61b867d3e16f0e539c7eb6/datatraining.txt",
)
_ROOM_TEST = File(
    "occupancy/datatest.txt",
    "1b92c7c1b2838963464fa891a610cf3c5db4becb7189189b29b330107a584c7f",
    "LuisM78/Occupancy-detection-data/ba2b1d7b53a71292ff61b867d3e16f0e539c7eb6/datatest.txt",
)
_CONLL_TRAIN = File(
    "conll2000/train.txt",
    "82033cd7a72b209923a98007793e8f9de3abc1c8b79d646c50648eb949b87cea",
    "teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000/train.txt",
)
_CONLL_TEST = File(
    "conll2000/test.txt",
    "73b7b1e565fa75a1e22fe52ecdf41b6624d6f59dacb591d44252bf4d692b1628",
    "teropa/nlp/f89bc5a15b516208de1cfe2abe9692b7ed9a43e2/resources/corpora/conll2000/test.txt",
)
_PROTEOME = File(
    "genomes/UP000000625_83333.fasta",
    "8555a2628b64afbffa5e782611637fe28d5469f027ffc9f6e991faf0638b654f",
    "Krim10000/Finding_genes/c4ec78cd3cb5d9b41af62bec43591b991377b16f/UP000000625_83333.fasta",
)
_GENOME = File(
    "genomes/GCF_001457455.1_NCTC11397_genomic.fna.gz",
    "e9f88cc1a5c1f0e10f372df91852e44630cbeb1d424a34566ed159e5e94850b3",
    "althonos/pyrodigal/"
    "a722ee3bc591bbff68544c9c052974d616be278a/"
    "src/pyrodigal/tests/data/GCF_001457455.1_NCTC11397_genomic.fna.gz",
)
_ECOLI = File(
    "genomes/GCF_000005845.2_ASM584v2_genomic.gbff.gz",
    "adce545067220678a3117b8b6422e03340e9c45b55982df19233c0610c7d1329",
    "anaaraujo92/Bioinformatics/"
    "06f205458e08153e1b83d981feae6485b59523a2/GCF_000005845.2_ASM584v2_genomic.gbff.gz",
)
_TMBED = tuple(
    File(
        f"tmbed/cv_0{fold}_a.fasta",
        sha256,
        f"BernhoferM/TMbed/e87e5dd49738766ad3952fe043c25996827c056d/data/cv/cv_0{fold}_a.fasta",
    )
    for fold, sha256 in enumerate(
        (
            "27e8f7dba85322846b028a2a8b14fa99a0dbb125e6b3b8cfac69f4deef10f0a2",
            "4fc4b990475bce3abdd231c14c3870eb5dd167a9cfc71dc898366840ae18c6cd",
            "803fe04facdeb5e953ed402cec0787aa5d561b12d05653933cb136b1a55d70ad",
            "5424fe727cb93cbfae3e7916df21442592d0a4cb733ae4a552f1e1a7ed1b5815",
        )
    )
)

_QIAN = ("Qian and Sejnowski 1988", "non-commercial research only")
_OCCUPANCY = ("Candanedo and Feldheim 2016", "CC BY 4.0, as others report")
_CONLL = ("Tjong Kim Sang and Buchholz 2000", "none stated; the text is from a newspaper")
_TOPOLOGY = ("Bernhofer and Rost 2022", "Apache 2.0")

SETS = {
    "qian-sejnowski": DataSet("128 chains, 3 states", *_QIAN, (_QIAN_TRAIN, _QIAN_TEST)),
    "qian-sejnowski:train": DataSet("111 chains, 3 states", *_QIAN, (_QIAN_TRAIN,)),
    "qian-sejnowski:test": DataSet("17 chains, 3 states", *_QIAN, (_QIAN_TEST,)),
    "cullpdb": DataSet(
        "5,530 chains, 8 states; less 4 that overlap CB513",
        "Zhou and Troyanskaya 2014; the CSV by Drori et al. 2018",
        "the CSV's repository is MIT; the terms of its source are unverified",
        (_CULLPDB,),
    ),
    "cb513": DataSet(
        "514 chains, 8 states; overlaps qian-sejnowski",
        "Cuff and Barton 1999; the CSV by Drori et al. 2018",
        "unverified",
        (_CB513,),
    ),
    "tmbed:train": DataSet("membrane topology: three folds", *_TOPOLOGY, _TMBED[:3]),
    "tmbed:test": DataSet("membrane topology: a fourth fold", *_TOPOLOGY, _TMBED[3:]),
    "promoters": DataSet(
        "106 records of 57 bases, each + or -",
        "Harley and Reynolds; Towell, Shavlik and Noordewier 1990",
        "CC BY 4.0, as others report",
        (_PROMOTERS,),
    ),
    "splice": DataSet(
        "3,190 records of 60 bases, each EI, IE or N",
        "Noordewier, Towell and Shavlik 1991",
        "CC BY 4.0, as others report",
        (_SPLICE,),
    ),
    "occupancy:train": DataSet("8,143 minutes of a room's sensors", *_OCCUPANCY, (_ROOM_TRAIN,)),
    "occupancy:test": DataSet("2,665 minutes of a room's sensors", *_OCCUPANCY, (_ROOM_TEST,)),
    "conll2000:train": DataSet("8,936 sentences with chunk tags", *_CONLL, (_CONLL_TRAIN,)),
    "conll2000:test": DataSet("2,012 sentences with chunk tags", *_CONLL, (_CONLL_TEST,)),
    "proteome": DataSet("4,391 proteins of E. coli K-12", "UniProt", "unverified", (_PROTEOME,)),
    "genome": DataSet("a bacterium's 2.5 million bases", "NCBI RefSeq", "unverified", (_GENOME,)),
    "ecoli": DataSet(
        "E. coli K-12's 4.6 million bases, annotated", "NCBI RefSeq", "unverified", (_ECOLI,)
    ),
}


def local(file: File) -> Path | None:
    """The file's copy on this computer, if there is one."""
    if (folder := os.environ.get("RULELANG_DATA")) and Path(folder, file.path).is_file():
        return Path(folder, file.path)
    cached = cache_folder() / file.path
    return cached if cached.is_file() else None


def fetch(name: str, notes: Callable[[str], None]) -> list[tuple[Path, File]]:
    """The set's files, each checked against its sha256, and downloaded if need be."""
    data = SETS[name]
    paths = [_checked(file) for file in data.files]
    if None in paths:
        notes(f"downloading {name}, by {data.credit}. Terms: {data.terms}")
    return [(path or _download(file), file) for path, file in zip(paths, data.files, strict=True)]


def _checked(file: File) -> Path | None:
    from hashlib import file_digest

    if (path := local(file)) is None:
        return None
    with path.open("rb") as opened:
        if file_digest(opened, "sha256").hexdigest() == file.sha256:
            return path
    if path == cache_folder() / file.path:
        return None
    raise DataError(
        f"{path}: this is not the published file, as its sha256 differs; "
        "give its path to read it as it is"
    )


def _download(file: File) -> Path:
    from tempfile import TemporaryDirectory

    import pooch

    url = f"{os.environ.get('RULELANG_MIRROR', HOST).rstrip('/')}/{file.origin}"
    path = cache_folder() / file.path
    pooch.get_logger().setLevel("WARNING")
    try:
        with TemporaryDirectory() as folder:
            got = pooch.retrieve(url, f"sha256:{file.sha256}", path.name, folder)
            keep(path, Path(got).read_bytes())
    except ValueError:
        raise DataError(
            f"{url}: the download is not the published file, as its sha256 differs"
        ) from None
    except OSError as error:
        raise DataError(
            f"cannot download {url}: {error}\n"
            f"  or else put a copy at {file.path} in a folder that RULELANG_DATA names"
        ) from None
    return path

import shlex
import shutil

import pytest

from vintf import Edit, FolderTree, LinkerConfig, LinkerError
from vintf.linker import Linker

KEY = "namespace.default.search.paths"
CONFIG = b"""\
dir.vendor = /vendor/bin
dir.other = /vendor/bin/hw  # never, since the first counts
[vendor]
additional.namespaces = system
namespace.default.isolated = true
namespace.default.search.paths = /gone
namespace.default.search.paths  =  /odm/${LIB} : /vendor/${LIB}  # a comment
namespace.default.links = system
namespace.default.link.system.shared_libs = libc.so
namespace.system.search.paths = /system/${LIB}
[vendor]
namespace.default.search.paths = /second
"""


def test_it_is_read_as_bionic_reads_it():
    config = LinkerConfig(CONFIG)
    assert config.section_of("/vendor/bin/hw/x") == "vendor"
    assert config.section_of("/vendor/binary") is None
    assert config.values("vendor")[KEY] == ["/odm/${LIB}", "/vendor/${LIB}"]


def test_a_removal_keeps_the_rest_of_the_line_and_revives_nothing():
    config = LinkerConfig(LinkerConfig(CONFIG).removed(Edit("vendor", KEY, "/odm/${LIB}")))
    assert b"paths  =  /vendor/${LIB}  # a comment\n" in config.content
    emptied = config.removed(Edit("vendor", KEY, "/vendor/${LIB}"))
    assert LinkerConfig(emptied).values("vendor")[KEY] == []


def test_real_configs(real_files):
    for _, content in real_files("ldconfig"):
        config = LinkerConfig(content)
        for section in {config.sections[0], config.sections[-1], *{"vendor"} & {*config.sections}}:
            edit, before = Edit.search_path(section, "/new/${LIB}"), config.values(section)
            added = LinkerConfig(config.added(edit))
            assert added.values(section) == before | {KEY: [*before.get(KEY, []), edit.item]}
            assert (added.added(edit), added.removed(edit)) == (added.content, content)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (Edit.search_path("none", "/a"), r"no section \[none\]; it has vendor"),
        (Edit.search_path("vendor", "/a", "sphal"), "no namespace 'sphal'"),
        (Edit.shared_library("vendor", "liba.so", "vndk"), "no link to 'vndk'"),
        (Edit.search_path("vendor", "/a\n[b]"), "cannot be one item"),
        (Edit.search_path("vendor", "/a:/b"), "cannot be one item"),
    ],
)
def test_an_edit_that_would_do_nothing_or_more_is_refused(edit, cause):
    with pytest.raises(LinkerError, match=cause):
        LinkerConfig(CONFIG).added(edit)


@pytest.mark.parametrize(
    ("opened", "failure"),
    [
        ("/vendor/lib64/libsl.so", ""),
        ("/data/libsl.so", "is not accessible for the namespace"),
        ("libnowhere.so", "not found: needed by /vendor/bin/service in namespace (default)"),
        ("libnarrow.so", "is 32-bit"),
    ],
)
def test_the_linkers_failures_are_predicted(link, tmp_path, opened, failure):
    link(tmp_path / "vendor/bin/service", "libc.so")
    link(tmp_path / "system/lib64/libc.so", "libprivate.so")
    link(tmp_path / "system/lib64/libprivate.so", "libc.so")
    link(tmp_path / "vendor/lib64/libnarrow.so", flags=["-m32"])
    shutil.copy(link(tmp_path / "data/libsl.so", "libc.so"), tmp_path / "vendor/lib64")
    found = Linker(FolderTree(tmp_path), "/vendor/bin/service", [opened]).resolve(
        LinkerConfig(CONFIG)
    )
    assert len(found.failures) == bool(failure) and all(
        failure in each.message for each in found.failures
    )
    assert [each.namespace for each in found.loaded[:2]] == ["system", "system"]


@pytest.mark.parametrize("release", ["a12-stage2", "a14-stage2"])
def test_the_libandroidfw_failure_is_predicted_and_cured(
    link, run_nnsl, test_data, tmp_path, release
):
    (tmp_path / "linkerconfig").mkdir()
    shutil.copyfile(
        test_data / f"android/ldconfig/{release}.txt", tmp_path / "linkerconfig/ld.config.txt"
    )
    link(tmp_path / "vendor/bin/hw/service", "libc.so")
    link(tmp_path / "vendor/lib64/libsl.so", "libandroid.so")
    link(tmp_path / "vendor/lib64/libandroid.so", "libandroidfw.so")
    link(tmp_path / "system/lib64/libandroidfw.so", "libc.so", "libicu.so")
    link(tmp_path / "system/lib64/libc.so")
    link(tmp_path / "apex/com.android.i18n/lib64/libicu.so")
    resolve = [
        "linker",
        "resolve",
        "/vendor/bin/hw/service",
        "--root",
        tmp_path,
        "--dlopen",
        "libsl.so",
    ]
    done = run_nnsl(*resolve)
    *_, failure, _, cure = done.stdout.splitlines()
    assert (done.returncode, failure) == (
        1,
        'library "libandroidfw.so" not found: '
        "needed by /vendor/lib64/libandroid.so in namespace (default)",
    )
    assert run_nnsl(*shlex.split(cure)[1:]).returncode == 0
    assert run_nnsl(*resolve).returncode == 0

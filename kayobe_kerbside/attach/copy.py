"""The site's copy of the mixin: making it, keeping it current and removing it."""

from pathlib import Path

from kayobe_kerbside.attach import mixin
from kayobe_kerbside.attach.changes import FolderChange, Work
from kayobe_kerbside.attach.graph import Graph, order_files
from kayobe_kerbside.problems import Problem, Refused, truncated_list


def update(copy: Path, graph: Graph, work: Work) -> None:
    """Make the copy the same as the package's mixin."""
    if copy.is_symlink() and copy.is_dir():
        _leave_link(copy, graph, work)
        return
    if copy.is_symlink() or copy.is_file():
        raise Refused(Problem("is not a folder, nor a link to one", str(copy), "remove it"))
    if problems := _foreign(copy):
        raise Refused(*problems)
    shipped = mixin.files(mixin.shipped())
    manifest = mixin.Manifest(1, mixin.version(), mixin.hashes(shipped))
    new = {**shipped, mixin.MANIFEST: manifest.encode(), **order_files(graph)}
    old = mixin.files(copy, generated=True)
    if mixin.hashes(old) == mixin.hashes(new):
        return
    recorded = mixin.manifest(copy)
    if not old:
        summary = f"copied the mixin, release {manifest.version} ({len(new)} files)"
    elif recorded and recorded.version != manifest.version:
        summary = f"updated the mixin from release {recorded.version} to {manifest.version}"
    else:
        names = {name for name, _ in mixin.hashes(old).items() ^ mixin.hashes(new).items()}
        summary = f"updated {truncated_list(sorted(names))}"
    work.changes.append(FolderChange(copy, summary, old, new, bulky=not old))


def reorder(copy: Path, graph: Graph, work: Work) -> None:
    """Fit the copy to the environments that still load it, whatever release it is."""
    if not _is_ours(copy):
        return
    old = mixin.files(copy, generated=True)
    new = {**mixin.files(copy), mixin.MANIFEST: old[mixin.MANIFEST], **order_files(graph)}
    if mixin.hashes(old) != mixin.hashes(new):
        work.changes.append(FolderChange(copy, "updated its place among the mixins", old, new))


def remove(copy: Path, work: Work) -> None:
    if not copy.exists():
        return
    if not _is_ours(copy):
        work.notes.append(f"{copy} stays, since attach didn't make it.")
    elif problems := _foreign(copy):
        edited = truncated_list(str(Path(problem.where).relative_to(copy)) for problem in problems)
        work.warnings.append(f"{copy} stays, since it holds changes made by hand: {edited}.")
    else:
        work.changes.append(FolderChange(copy, "removed the mixin", {}, None, bulky=True))


def _is_ours(copy: Path) -> bool:
    return copy.is_dir() and not copy.is_symlink() and mixin.manifest(copy) is not None


def _foreign(copy: Path) -> list[Problem]:
    """What in the copy came neither from attach nor from this package, and so must not be lost."""
    found, ours = (mixin.hashes(mixin.files(root)) for root in (copy, mixin.shipped()))
    if recorded := mixin.manifest(copy):
        return mixin.hand_edits(copy, found, recorded.files, ours)
    # With only a list of dependencies in it, it is still an environment of the site's.
    if found != ours and mixin.files(copy, generated=True):
        what = "wasn't made by attach, and differs from this package's mixin"
        return [Problem(what, str(copy), "move it away or rename it")]
    return []


def _leave_link(link: Path, graph: Graph, work: Work) -> None:
    work.warnings += map(str, mixin.mismatches(link))
    if siblings := sorted({name for user in graph.users() for name in graph.siblings(user)}):
        work.warnings.append(
            f"{link} is a link, so its order among {truncated_list(siblings)} can change from run"
            " to run. Remove the link and attach again to fix the order."
        )

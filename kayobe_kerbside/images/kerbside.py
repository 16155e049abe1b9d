"""Whether a new image of Kerbside can replace the one that a node runs."""

from kayobe_kerbside.agent import node
from kayobe_kerbside.problems import Problem, Refused
from kayobe_kerbside.run.task import Task


def require_compatible(task: Task) -> None:
    image = task.plan.image.name
    if why := task.on_host(node.incompatibility, task.engine, image):
        what = f"{image} can't replace the image that runs there, because {why}"
        fix = "choose another image, or first restore the database that this one last ran on"
        raise Refused(Problem(what, task.host, fix))

from kayobe_kerbside.plugins.nodes import Rollout as ActionModule

__all__ = ["ActionModule"]

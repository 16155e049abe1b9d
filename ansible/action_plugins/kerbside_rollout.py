from kayobe_kerbside.plugins.nodes import RolloutStep as ActionModule

__all__ = ["ActionModule"]

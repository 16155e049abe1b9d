from kayobe_kerbside.plugins.nodes import Handover as ActionModule

__all__ = ["ActionModule"]

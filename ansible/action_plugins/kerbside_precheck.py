from kayobe_kerbside.plugins.planning import Precheck as ActionModule

__all__ = ["ActionModule"]

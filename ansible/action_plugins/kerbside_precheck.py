from kayobe_kerbside.plugins.precheck import Precheck as ActionModule

__all__ = ["ActionModule"]

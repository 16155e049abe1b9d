from kayobe_kerbside.plugins.planning import Survey as ActionModule

__all__ = ["ActionModule"]

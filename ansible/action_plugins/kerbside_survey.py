from kayobe_kerbside.plugins.survey import Survey as ActionModule

__all__ = ["ActionModule"]

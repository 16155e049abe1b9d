from kayobe_kerbside.plugins.old_projects import JoinProject as ActionModule

__all__ = ["ActionModule"]

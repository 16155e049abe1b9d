from kayobe_kerbside.plugins.old_projects import OldProjects as ActionModule

__all__ = ["ActionModule"]

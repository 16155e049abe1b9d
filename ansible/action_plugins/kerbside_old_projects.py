from kayobe_kerbside.plugins.moving import OldProjects as ActionModule

__all__ = ["ActionModule"]

"""Every file layout, atomic writes and claims."""

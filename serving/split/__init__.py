"""`--split`: each stage in a process of its own, on a socket that only this user can open."""

"""Every use of kafka-python's private parts, each beside the defect that it works round.

The rest of the package calls only the client's public methods. The client's version is pinned exactly because of this
folder, so read each docstring here against the new source before raising it.
"""

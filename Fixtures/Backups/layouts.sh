#!/bin/sh
# Makes, in the working folder, the layouts in which release 1.1.0 kept backups. Git cannot hold a path with .git in it.
set -eu
put() { mkdir -p "${1%/*}" && echo "$2" >"$1"; }

# The numbered backups of a git repository, at the top of the receiver's folder or of a mount.
put '.p2pcp-backups/work/.git/refs/heads/main.~1~' first
put '.p2pcp-backups/work/.git/refs/heads/main.~2~' second
put '.p2pcp-backups/work/.git/refs/heads/main.~10~' tenth
put 'mount/.p2pcp-backups/.git/HEAD.~1~' head

# --backup-dir old, with two transfers in one second.
put old/2026-12-29T023000Z/site/index earlier
put old/2026-12-29T023000Z.2/site/index later

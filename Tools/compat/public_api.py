#!/usr/bin/env python3
"""Filters what swift-api-digester has dumped down to the public API: no `package` declarations, and no imports."""

import json
import sys
from typing import Any


def without_private_members(node: dict[str, Any]) -> dict[str, Any]:
    for key in node.keys() & {"children", "accessors"}:
        node[key] = [member for member in node[key] if not member.get("isInternal") and member["kind"] != "Import"]
    return node


json.dump(json.load(sys.stdin, object_hook=without_private_members), sys.stdout, indent=1)

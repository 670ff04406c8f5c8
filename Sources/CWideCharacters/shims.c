#define _GNU_SOURCE
#include "CWideCharacters.h"

#include <wchar.h>

int wide_character_columns(uint32_t character) { return wcwidth((wchar_t)character); }

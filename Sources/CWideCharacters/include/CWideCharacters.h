// `wcwidth`, which Swift's Glibc module lacks.
#pragma once
#include <stdint.h>

int wide_character_columns(uint32_t character);

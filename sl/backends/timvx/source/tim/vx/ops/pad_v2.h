// The plug-in's nodes.cpp uses PadV2 only if TIM-VX has a header of this name. ../ops.h declares
// it.
#pragma once

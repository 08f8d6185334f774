// What nnsl uses of the NDK's header.
#pragma once

enum { ANDROID_LOG_WARN = 5 };

extern "C" int __android_log_write(int priority, const char* tag, const char* text);

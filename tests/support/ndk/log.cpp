// Android's log and properties, as standard error and environment variables.
#include <android/log.h>
#include <sys/system_properties.h>

#include <cstdio>
#include <cstdlib>

int __android_log_write(int, const char* tag, const char* text) {
  return std::fprintf(stderr, "%s: %s\n", tag, text);
}

int __system_property_get(const char* name, char* value) {
  const char* found = std::getenv(name);
  return std::snprintf(value, PROP_VALUE_MAX, "%s", found ? found : "");
}

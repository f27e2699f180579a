#pragma once

#include "settings.hpp"

// The yardsticks for polled.cpp. Each runs both ends, and polls only the one whose turn it is.
namespace bench {

void polled_verbs(const Settings& settings);
void polled_rsocket(const Settings& settings);

}  // namespace bench

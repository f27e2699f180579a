// Boost.JSON's own source, compiled once for all programs, so that they need no further package.
#include <boost/json/src.hpp>

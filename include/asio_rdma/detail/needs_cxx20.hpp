#pragma once

// After an #error the compiler would go on, and bury it under hundreds more. A missing file stops
// it.
#if __cplusplus < 202002L
#include "#error asio_rdma needs C++20; compile with -std=c++20"
#endif

#pragma once

#include <asio_rdma/trace.hpp>
#include <boost/asio/io_context.hpp>
#include <string>

#include "common/command_line.hpp"

namespace programs {

enum class TraceStyle { off, lines, mermaid, transfers };

Flag trace_flag();
TraceStyle read_trace_style(const Arguments& arguments);

/// Writes the context's steps to standard error.
void start_trace(boost::asio::io_context& context, TraceStyle style);

/// One step as lines of a Mermaid sequence diagram.
std::string to_mermaid(const asio_rdma::TraceEvent& event);

}  // namespace programs

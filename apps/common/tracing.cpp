#include "common/tracing.hpp"

#include <algorithm>
#include <iostream>

#include "common/escape.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

using asio_rdma::TraceEvent;

TraceStyle parse_trace_style(const std::string& text) {
  const std::string style = to_lower_case(text);
  if (style.empty() || style == "lines") return TraceStyle::lines;
  if (style == "mermaid") return TraceStyle::mermaid;
  if (style == "transfers") return TraceStyle::transfers;
  throw std::invalid_argument("'" + escape(text) + "' is not one of lines, mermaid, transfers");
}

/// What a call sends to the peer, or what an event says came from there.
std::string_view on_the_wire(const TraceEvent& event) {
  const std::string_view name = event.name;
  if (name == "rdma_connect" || name.ends_with("CONNECT_REQUEST")) return "request";
  if (name == "rdma_accept") return "reply";
  if (name.ends_with("ESTABLISHED")) return "ready";
  if (name == "rdma_reject" || name.ends_with("REJECTED")) return "rejection";
  if (name == "rdma_disconnect" || name.ends_with("DISCONNECTED")) return "disconnect";
  return {};
}

std::string caption(const TraceEvent& event) {
  const auto time = std::chrono::duration_cast<std::chrono::microseconds>(event.duration);
  std::string text = '[' + std::to_string(event.id) + "] " + std::string(event.name);
  if (event.status != 0) text += ", status " + std::to_string(event.status);
  if (event.duration.count() != 0) text += " (" + std::to_string(time.count()) + " us)";
  text += "<br/>" + std::string(event.purpose);
  // Mermaid would take it for the end of the line.
  std::replace(text.begin(), text.end(), ';', ',');
  return text;
}

}  // namespace

Flag trace_flag() {
  return {.name = "trace",
          .value_name = "",
          .fallback = "",
          .help =
              "show each call, event and queue-pair state on standard error; --trace=mermaid "
              "makes that a sequence diagram, and --trace=transfers adds each work request and "
              "completion",
          .has_styles = true};
}

TraceStyle read_trace_style(const Arguments& arguments) {
  return arguments.has("trace") ? arguments.parse("trace", parse_trace_style) : TraceStyle::off;
}

void start_trace(boost::asio::io_context& context, TraceStyle style) {
  if (style == TraceStyle::off) return;
  const auto print = [style](const TraceEvent& event) {
    std::cerr << (style == TraceStyle::mermaid ? to_mermaid(event) : to_string(event) + '\n');
  };
  using asio_rdma::TraceLevel;
  asio_rdma::set_trace(
      context, print,
      style == TraceStyle::transfers ? TraceLevel::transfers : TraceLevel::connections);
}

std::string to_mermaid(const TraceEvent& event) {
  const std::string wire(on_the_wire(event));
  switch (event.kind) {
    case TraceEvent::Kind::call:
      return "  program->>kernel: " + caption(event) + '\n' +
             (wire.empty() || event.status != 0 ? "" : "  kernel-)peer: " + wire + '\n');
    case TraceEvent::Kind::event:
      return (wire.empty() ? "" : "  peer-)kernel: " + wire + '\n') +
             "  kernel-->>program: " + caption(event) + '\n';
    case TraceEvent::Kind::state:
    case TraceEvent::Kind::completion:
      break;
  }
  return "  Note over kernel: " + caption(event) + '\n';
}

}  // namespace programs

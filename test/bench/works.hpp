#pragma once

#include "settings.hpp"

// Each runs one end of a benchmark. main.cpp says what they measure.
namespace bench {

void bare_round_trip(const Settings& settings);
void bare_signalled_round_trip(const Settings& settings);
void bare_write(const Settings& settings);

void round_trip(const Settings& settings);
void write_with_callbacks(const Settings& settings);
void write_with_coroutines(const Settings& settings);
void read_with_callbacks(const Settings& settings);
void read_with_coroutines(const Settings& settings);
void queue_writes(const Settings& settings);
void stream_bursts(const Settings& settings);
void message_round_trip(const Settings& settings);
void message_flow(const Settings& settings);
void message_flow_in_regions(const Settings& settings);
void tcp_round_trip(const Settings& settings);
void tcp_stream_round_trip(const Settings& settings);
void tcp_message_round_trip(const Settings& settings);
void reconnect_alone(const Settings& settings);
void reconnect_beside_another(const Settings& settings);
void close_streams(const Settings& settings);
void set_up_connections(const Settings& settings);
void idle_connections(const Settings& settings);
void blocking_stream(const Settings& settings);
void set_up_streams(const Settings& settings);
void set_up_message_sockets(const Settings& settings);
void idle_streams(const Settings& settings);
void idle_message_sockets(const Settings& settings);
void fresh_stream(const Settings& settings);
void fresh_message_socket(const Settings& settings);
void streams_in_crowd(const Settings& settings);
void message_sockets_in_crowd(const Settings& settings);

}  // namespace bench

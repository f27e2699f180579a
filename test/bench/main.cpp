#include <array>

#include "program.hpp"
#include "works.hpp"

namespace {

using bench::Work;

constexpr std::array works{
    Work{"bare-round-trip", bench::bare_round_trip, "A ping-pong on verbs and async_wait."},
    Work{"bare-signalled", bench::bare_signalled_round_trip,
         "The same, with every send signalled."},
    Work{"bare-write", bench::bare_write, "Writes on verbs, DEPTH at once."},
    Work{"round-trip", bench::round_trip, "A ping-pong on a Connection."},
    Work{"write", bench::write_with_callbacks, "Writes with callbacks, DEPTH at once."},
    Work{"await-write", bench::write_with_coroutines, "Writes from DEPTH coroutines."},
    Work{"read", bench::read_with_callbacks, "Reads with callbacks, DEPTH at once."},
    Work{"await-read", bench::read_with_coroutines, "Reads from DEPTH coroutines."},
    Work{"queue", bench::queue_writes, "COUNT writes, all begun before any completes."},
    Work{"stream", bench::stream_bursts, "DEPTH writes on a Stream, and as many back."},
    Work{"blocking-stream", bench::blocking_stream, "A ping-pong of a Stream's blocking calls."},
    Work{"message-trip", bench::message_round_trip, "A ping-pong on a MessageSocket."},
    Work{"message-flow", bench::message_flow, "Messages one way, DEPTH at once."},
    Work{"region-flow", bench::message_flow_in_regions, "The same between MemoryRegions."},
    Work{"tcp-round-trip", bench::tcp_round_trip, "A ping-pong on a tcp::socket."},
    Work{"tcp-stream", bench::tcp_stream_round_trip, "A ping-pong on a Stream that uses TCP."},
    Work{"tcp-message", bench::tcp_message_round_trip, "The same on a MessageSocket."},
    Work{"set-up", bench::set_up_connections, "Makes CONNECTIONS, and then ends them."},
    Work{"reconnect", bench::reconnect_alone, "COUNT connections, one after another."},
    Work{"reconnect-beside", bench::reconnect_beside_another, "The same, beside an open one."},
    Work{"close", bench::close_streams, "Closes COUNT streams beside CONNECTIONS TCP sockets."},
    Work{"idle", bench::idle_connections, "A ping-pong alone, and beside idle CONNECTIONS."},
    Work{"stream-set-up", bench::set_up_streams, "Makes CONNECTIONS streams, and closes them."},
    Work{"message-set-up", bench::set_up_message_sockets, "The same with message sockets."},
    Work{"stream-idle", bench::idle_streams, "Makes CONNECTIONS streams, which then wait."},
    Work{"message-idle", bench::idle_message_sockets, "The same with message sockets."},
    Work{"stream-fresh", bench::fresh_stream, "The first megabyte of a stream, and the third."},
    Work{"message-fresh", bench::fresh_message_socket, "The same on a message socket."},
    Work{"stream-crowd", bench::streams_in_crowd,
         "COUNT MiB on 4 streams, among CONNECTIONS and alone."},
    Work{"message-crowd", bench::message_sockets_in_crowd, "The same with message sockets."},
};

}  // namespace

int main(int argc, char** argv) { return bench::run_program(works, argc, argv); }

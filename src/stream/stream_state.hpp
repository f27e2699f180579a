#pragma once

#include <asio_rdma/connector.hpp>
#include <asio_rdma/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <memory>
#include <optional>

#include "connection/dialer.hpp"
#include "engine/cancellation.hpp"
#include "engine/clock.hpp"
#include "engine/mutex.hpp"
#include "stream/protocol.hpp"
#include "stream/stream_memory.hpp"

namespace asio_rdma::detail {

/// What stands behind a `Stream` from one connect or accept to the end of its lingering: it runs a
/// `Protocol` on a `Connection`. The life cycle is in stream_life.cpp, the bytes are in
/// stream_traffic.cpp, and the handlers and deadlines in stream_turns.cpp.
///
/// It has a lock of its own, since the connection's handlers run on the I/O executor while the
/// program may call from a strand. Public members take that lock.
class StreamState final : public std::enable_shared_from_this<StreamState> {
 public:
  static std::shared_ptr<StreamState> make(const IoExecutor& io, const StreamOptions& options);
  StreamState(const IoExecutor& io, const StreamOptions& options);

  void start_connect(Operation& operation, const Dialer::Server& server,
                     const asio::ip::address& source, Clock::time_point expiry);
  /// Takes what an accept gave, which after an `error` only has the diagnostic.
  void adopt(error_code error, Connection connection);

  void start_transfer(Transfer& operation, OperationKind direction, Clock::time_point expiry);
  void start_close(Operation& operation, Clock::time_point expiry);
  error_code shut_down(Stream::shutdown_type what);
  void close();
  void abort();
  void lock_and_cancel(Cancellation which);

  /// The context is ending: destroys the pending handlers without calling them.
  void abandon();

  struct Status {
    bool is_open = false;
    bool is_reading = false;
    bool is_writing = false;
    bool has_connected = false;
  };
  [[nodiscard]] Status status() const;
  [[nodiscard]] Description description() const;
  [[nodiscard]] std::string diagnostic() const;

 private:
  enum class Phase {
    connecting,
    open,       // As the program sees it. The connection may have ended.
    lingering,  // Closed by the program, and still delivering.
    closed,
  };

  /// Operations of one kind, and when they time out.
  template <class Element>
  struct Waiting {
    OperationQueue<Element> operations;
    Clock::time_point expiry = never;

    [[nodiscard]] Clock::time_point deadline() const noexcept {
      return operations.empty() ? never : expiry;
    }
  };

  // stream_life.cpp
  void begin_protocol(rsocket::Protocol::Role role);
  void on_connected(error_code error, Connection connection);
  void begin_closing();
  void on_disconnected(error_code error);
  void fail(const Failure& failure);
  void end(error_code error);
  [[nodiscard]] bool ended_in_order() const noexcept;
  [[nodiscard]] error_code outcome_of_close() const noexcept;

  // stream_traffic.cpp
  void advance();
  void take_notice(Message message);
  void take_arrived_notices();
  void serve_reads();
  void serve_writes();
  void send(const rsocket::Step& step);
  void on_sent(error_code error);
  void on_message(error_code error, Message message);
  void adjust_receive();

  // stream_turns.cpp
  /// Takes the lock, and charge of `operation`.
  [[nodiscard]] Lock begin(Operation& operation, OperationKind direction);
  /// Queues an operation, unless its time has passed already.
  template <class Element>
  void enqueue(Waiting<Element>& waiting, Element& operation, Clock::time_point expiry) {
    waiting.operations.push(operation);
    waiting.expiry = expiry;
    if (expiry != never && expiry <= Clock::now()) expire();
  }
  void complete(Operation& operation, error_code error) noexcept;
  template <class Element>
  void complete_all(Waiting<Element>& waiting, error_code error) noexcept {
    while (!waiting.operations.empty()) complete(waiting.operations.pop(), error);
  }
  /// Ends a call of the program's: advances, and posts the handlers that are due.
  void leave_call();
  /// Ends a handler of our own: advances, and calls them.
  void leave_handler(Lock& held);
  void call_handlers(Lock& held);
  void post_handlers();
  void adjust_timer();
  void expire();

  /// A handler that calls `Member` with the lock.
  template <auto Member>
  auto callback() {
    return [self = shared_from_this()](auto... results) {
      Lock held(self->mutex_);
      ((*self).*Member)(std::move(results)...);
      self->leave_handler(held);
    };
  }

  mutable Mutex mutex_;
  IoExecutor io_;
  StreamOptions options_;
  Phase phase_ = Phase::connecting;

  std::optional<Connector> connector_;
  /// Before the connection, which must end first.
  std::shared_ptr<StreamMemory> memory_;
  Connection connection_;
  std::optional<rsocket::Protocol> protocol_;
  bool iwarp_ = false;
  bool receiving_ = false;
  bool receive_cancelled_ = false;
  bool disconnecting_ = false;
  bool disconnected_in_order_ = false;
  /// The connection's first error. It takes effect once all notices before it have been taken.
  error_code broken_;
  /// Set once the connection is gone. Bytes may still be readable.
  error_code ended_;
  std::string diagnostic_;

  Waiting<Operation> connects_;
  Waiting<Transfer> reads_;
  Waiting<Transfer> writes_;
  Waiting<Operation> closes_;
  OperationQueue<> finished_;
  /// Until their handlers are called. A connect or a close counts as a write.
  std::size_t pending_reads_ = 0;
  std::size_t pending_writes_ = 0;
  /// A call of `call_handlers` is running or posted.
  bool calling_ = false;

  /// Empty once the context has ended.
  std::optional<asio::steady_timer> timer_;
  Clock::time_point timer_expiry_ = never;
  Clock::time_point linger_end_ = never;
};

}  // namespace asio_rdma::detail

// The client of a key-value store. GET is a READ, without a lock. PUT locks the slot by
// compare-swap, and WRITEs. A real store would also recover the lock of a client that has died.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <chrono>
#include <functional>
#include <iostream>
#include <vector>

#include "key_value_table.hpp"

namespace asio = boost::asio;
using asio_rdma::Connection, asio_rdma::RemoteBuffer, key_value::Record, key_value::Slot;
using Clock = std::chrono::steady_clock;

constexpr std::uint64_t unlocked = 0;
constexpr std::uint64_t locked = 1;
constexpr std::chrono::seconds patience{30};

struct RemoteSlot {
  RemoteBuffer lock;
  RemoteBuffer record;
};

RemoteSlot slot_for(const Connection& connection, const std::string& key, std::size_t step) {
  const RemoteBuffer table = RemoteBuffer::from_bytes(connection.peer_private_data());
  const std::size_t offset = key_value::slot_offset(key, step);
  return {table.slice(offset + offsetof(Slot, lock), sizeof(Slot::lock)),
          table.slice(offset + offsetof(Slot, record), sizeof(Record))};
}

asio::awaitable<Record> read_record(Connection& connection, RemoteSlot slot) {
  const Clock::time_point deadline = Clock::now() + patience;
  for (bool first = true; Clock::now() < deadline; first = false) {
    Record record{};
    co_await connection.async_read(asio::buffer(&record, sizeof record), slot.record);
    if (!record.is_torn()) co_return record;
    if (first) std::cerr << "torn read; trying again\n";
  }
  throw std::runtime_error("the record stays torn; its writer may have died");
}

asio::awaitable<void> lock(Connection& connection, RemoteSlot slot) {
  const Clock::time_point deadline = Clock::now() + patience;
  while (Clock::now() < deadline) {
    const std::uint64_t was = co_await connection.async_compare_swap(slot.lock, unlocked, locked);
    if (was == unlocked) co_return;
  }
  throw std::runtime_error("the slot stays locked; its holder may have died");
}

asio::awaitable<std::string> get(Connection& connection, const std::string& key) {
  for (std::size_t step = 0; step < key_value::slot_count; ++step) {
    const Record record = co_await read_record(connection, slot_for(connection, key, step));
    if (record.key().empty()) break;
    if (record.key() == key) co_return record.value();
  }
  throw std::runtime_error("no such key");
}

// Makes the new record from the old value. It runs under the lock, so it must not throw.
using Change = std::function<Record(const std::string& value)>;

asio::awaitable<void> put(Connection& connection, const std::string& key, const Change& change) {
  if (!connection.device().limits().atomics) {
    throw std::runtime_error("PUT locks by compare-swap, but " + connection.device().name() +
                             " has no atomics; use InfiniBand or RoCE");
  }
  for (std::size_t step = 0; step < key_value::slot_count; ++step) {
    const RemoteSlot slot = slot_for(connection, key, step);
    co_await lock(connection, slot);
    Record record = co_await read_record(connection, slot);
    const bool is_ours = record.key().empty() || record.key() == key;
    if (is_ours) {
      record = change(record.value());
      co_await connection.async_write(asio::buffer(&record, sizeof record), slot.record);
    }
    // The server's adapter carries this out after the WRITE.
    co_await connection.async_compare_swap(slot.lock, locked, unlocked);
    if (is_ours) co_return;
  }
  throw std::runtime_error("the table is full");
}

asio::awaitable<void> run(std::vector<std::string> words) {
  const std::string command = words.size() > 2 ? words[2] : "";
  const bool is_change = command == "put" || command == "increment";
  if (is_change ? words.size() != 5 : command != "get" || words.size() != 4) {
    throw std::invalid_argument(
        "arguments: HOST PORT, and get KEY, put KEY VALUE or increment KEY TIMES");
  }
  const std::string& key = words[3];
  // Made first, so that a key or value that does not fit fails before any lock is taken.
  const Record given = Record::make(key, command == "put" ? words[4] : "");

  asio_rdma::Connector connector(co_await asio::this_coro::executor);
  Connection connection = co_await connector.async_connect(words[0], words[1]);
  if (command == "get") {
    const std::string value = co_await get(connection, key);
    std::cout << value << '\n';
  } else if (command == "put") {
    const Change replace = [&](const std::string&) { return given; };
    co_await put(connection, key, replace);
  } else {
    const Change increment = [&](const std::string& value) {
      return Record::make(key, std::to_string(std::strtoull(value.c_str(), nullptr, 10) + 1));
    };
    for (int left = std::stoi(words[4]); left > 0; --left) co_await put(connection, key, increment);
  }
  co_await connection.async_disconnect();
}

int main(int argc, char** argv) try {
  asio::io_context context;
  co_spawn(context, run({argv + 1, argv + argc}), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// Connections that follow one another, as those of a client that opens one for each request.

#include "link.hpp"
#include "measurement.hpp"
#include "works.hpp"

namespace bench {
namespace {

void serve_one_by_one(Context& context, const Settings& settings, bool beside_another) {
  asio_rdma::Acceptor acceptor(context, settings.server, options_for(settings));
  const Connection other = beside_another ? accept_one(context, acceptor) : Connection();
  take_part(settings, [&](std::size_t count) {
    for (; count != 0; --count) {
      Connection connection = accept_one(context, acceptor);
      connection.async_wait_disconnect([](error_code error) { check(error); });
      context.resume();
    }
  });
}

void connect_one_by_one(Context& context, const Settings& settings, bool beside_another) {
  asio_rdma::Connector connector(context, options_for(settings));
  const Connection other =
      beside_another ? connect_one(context, connector, settings) : Connection();
  take_part(settings, [&](std::size_t count) {
    for (; count != 0; --count) {
      Connection connection = connect_one(context, connector, settings);
      disconnect(context, connection);
    }
  });
}

void reconnect(const Settings& settings, bool beside_another) {
  Context context(settings);
  (settings.is_server ? serve_one_by_one : connect_one_by_one)(context, settings, beside_another);
}

}  // namespace

void reconnect_alone(const Settings& settings) { reconnect(settings, false); }
void reconnect_beside_another(const Settings& settings) { reconnect(settings, true); }

}  // namespace bench

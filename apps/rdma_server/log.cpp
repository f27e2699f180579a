#include "rdma_server/log.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "common/output.hpp"

namespace programs {

void Log::note(std::string_view event, const std::string& message,
               const boost::json::object& fields) {
  if (style_ == LogStyle::verbose) say(message);
  if (style_ != LogStyle::json) return;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  boost::json::object object{{"event", event}, {"time", now.count()}, {"message", message}};
  for (const auto& field : fields) object[field.key()] = field.value();
  print_result(boost::json::serialize(object));
}

void Log::warn(std::string_view event, const std::string& message,
               const boost::json::object& fields) {
  if (style_ != LogStyle::failures) return note(event, message, fields);
  constexpr std::uint64_t lines_a_second = 20;
  if (const auto now = std::chrono::steady_clock::now(); now >= second_ends_) {
    report_omissions();
    second_ends_ = now + std::chrono::seconds(1);
    written_ = 0;
  }
  if (written_ == lines_a_second) {
    ++omitted_;
  } else {
    ++written_;
    say(message);
  }
}

void Log::report_omissions() {
  if (omitted_ != 0) say(std::to_string(omitted_) + " more lines were left out");
  omitted_ = 0;
}

}  // namespace programs

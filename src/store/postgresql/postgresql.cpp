#include "store/postgresql/postgresql.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/ids.h"
#include "base/log.h"
#include "store/postgresql/address.h"

namespace provost {
namespace {

constexpr Duration pause_before_new_session(100);
// After a restart of the server, for the replica whose transaction it has cut to come back first.
constexpr Duration head_start_of_other_replica(500);
// A larger transaction is not kept, and fails with its session.
constexpr std::size_t largest_repeatable_transaction = 64 * mebibyte;
constexpr std::size_t most_reading_sessions = 16;

// Queries rely on text that sorts by its bytes, whatever the database's language.
std::string with_byte_order(std::string script) {
  constexpr std::string_view type = " TEXT";
  for (auto at = script.find(type); at != std::string::npos; at = script.find(type, at + 1)) {
    script.insert(at + type.size(), " COLLATE \"C\"");
  }
  return script;
}

class PostgresqlConnection final : public Connection {
 public:
  PostgresqlConnection(PostgresqlSettings settings, ClaimTerms terms, LossHandler on_loss,
                       Duration patience, ConnectionUse use)
      : settings_(std::move(settings)),
        terms_(std::move(terms)),
        on_loss_(std::move(on_loss)),
        patience_(patience),
        is_writer_(use == ConnectionUse::writing) {
    // A mistake in the settings is told at once.
    if (is_writer_) {
      open_session();
    }
  }

  std::size_t run(std::string_view sql, std::span<const Parameter> parameters,
                  const RowHandler& on_row) override {
    const SessionReply reply = take_step({sql, parameters});
    reply.for_each(on_row);
    return reply.changed_rows();
  }

  void run_script(const std::string& sql) override {
    SessionStatement script(with_byte_order(sql));
    script.is_script = true;
    take_step(std::move(script));
  }

  void begin_reading() override { begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); }
  void begin_writing() override { begin(beginning_of_write(terms_)); }

  bool commit() override {
    if (!work_.has_written) {
      roll_back();
      return false;
    }
    sent_commit_ = work_.commit = new_id("commit");
    persist([&] {
      if (!has_commit_arrived()) {
        session_->run_script(marking_of_commit(terms_, work_.commit) + "; COMMIT");
      }
    });
    last_commit_ = std::exchange(work_, {}).commit;
    return false;
  }

  void roll_back() noexcept override {
    try {
      if (session_ && !work_.beginning.empty()) {
        session_->run_script("ROLLBACK");
      }
    } catch (const std::exception&) {
      session_.reset();
    }
    work_ = {};
  }

  void sync() override {}
  bool wants_checkpoint() const override { return false; }
  void checkpoint() override {}

 private:
  // The open transaction.
  struct Work {
    std::string beginning;                                         // empty outside one
    std::vector<std::pair<SessionStatement, SessionReply>> steps;  // a lone writer's: its writes
    std::size_t size = 0;
    bool has_written = false;
    std::string commit;  // its mark, once that may have been sent
  };

  void begin(const std::string& beginning) {
    persist([&] { session_->run_script(beginning); });
    work_.beginning = beginning;
  }

  SessionReply take_step(SessionStatement statement) {
    std::optional<SessionReply> reply;
    persist([&] { reply = session_->run(statement); });
    const bool writes = statement.is_script || !statement.sql.starts_with("SELECT");
    if (writes || !is_writer_ || terms_.is_shared()) {
      work_.has_written = work_.has_written || writes;
      work_.size += statement.size() + reply->size();
      work_.steps.emplace_back(std::move(statement), *reply);
    }
    if (work_.size > largest_repeatable_transaction) {
      work_.steps.clear();
    }
    return std::move(*reply);
  }

  void persist(const std::function<void()>& step) {
    std::optional<std::chrono::steady_clock::time_point> deadline;
    while (true) {
      try {
        if (!session_) {
          open_session();
        }
        return step();
      } catch (const SessionLost& loss) {
        session_.reset();
        if (!deadline && is_writer_) {
          log_line(loss.what());
        }
        deadline = deadline.value_or(std::chrono::steady_clock::now() + patience_);
        if (std::chrono::steady_clock::now() >= *deadline) {
          report_loss(loss);
          throw;
        }
      }
      std::this_thread::sleep_for(pause_before_new_session);
    }
  }

  // A reader may only have found no free session.
  void report_loss(const Error& error) const {
    if (is_writer_ && on_loss_) {
      on_loss_(error.what());
    }
  }

  bool has_commit_arrived() const { return !work_.commit.empty() && last_commit_ == work_.commit; }

  void open_session() {
    PostgresqlSession session(settings_, terms_.name, is_writer_ ? terms_.client : "provostd");
    if (is_writer_ && terms_.is_shared() && last_commit_ && work_.beginning.empty()) {
      std::this_thread::sleep_for(head_start_of_other_replica);
    }
    if (is_writer_) {
      claim(session);
    }
    if (!work_.beginning.empty() && !has_commit_arrived()) {
      repeat_work(session);
    }
    session_ = std::move(session);
  }

  void claim(PostgresqlSession& session) {
    try {
      note_last_commit(take_claim(session, terms_));
      if (has_commit_arrived()) {
        // It may not have reached the server's standbys yet, and this waits for them.
        session.run_script(marking_of_commit(terms_, work_.commit));
      }
    } catch (const SessionLost&) {
      throw;
    } catch (const Error& error) {
      if (last_commit_) {
        report_loss(error);
      }
      throw;
    }
  }

  // A reader sees a later moment now, which will do if all that it has read is the same.
  void repeat_work(PostgresqlSession& session) const {
    session.run_script(work_.beginning);
    const auto is_as_before = [&](const auto& step) {
      return session.run(step.first).has_rows_of(step.second);
    };
    if (work_.size > largest_repeatable_transaction ||
        !std::ranges::all_of(work_.steps, is_as_before)) {
      throw Error(ErrorKind::unavailable,
                  "the connection to the database " + terms_.name + " broke; try again");
    }
  }

  void note_last_commit(const std::string& found) {
    if (last_commit_ && found != *last_commit_ && found != sent_commit_) {
      throw Error("the database " + terms_.name +
                  " is not as this daemon left it: another daemon has written to it, or it has "
                  "lost commits");
    }
    last_commit_ = found;
  }

  const PostgresqlSettings settings_;
  const ClaimTerms terms_;
  const LossHandler on_loss_;
  const Duration patience_;
  const bool is_writer_;
  std::optional<PostgresqlSession> session_;
  Work work_;
  std::optional<std::string> last_commit_;  // that is known to have arrived
  std::optional<std::string> sent_commit_;
};

ClaimTerms terms_for(const PostgresqlSettings& settings, const std::string& home,
                     const std::string& replica_id) {
  return {.name = PostgresqlAddress::parse(settings.url).text + " (schema " + settings.schema + ")",
          .schema = settings.schema,
          .home = home,
          .client = new_id("provostd"),
          .replica_id = replica_id};
}

}  // namespace

SharedKeys share_keys(const PostgresqlSettings& settings, const std::string& replica_id,
                      const std::function<SealedKeys()>& make) {
  const ClaimTerms terms = terms_for(settings, "", replica_id);
  PostgresqlSession session(settings, terms.name, terms.client);
  return share_keys(session, terms, make);
}

Engine postgresql_engine(const PostgresqlSettings& settings, const std::string& home,
                         const LossHandler& on_loss, Duration patience,
                         const std::string& replica_id) {
  const ClaimTerms terms = terms_for(settings, home, replica_id);
  return {terms.name,
          [settings, terms, on_loss, patience](ConnectionUse use) {
            return std::make_unique<PostgresqlConnection>(settings, terms, on_loss, patience, use);
          },
          most_reading_sessions, true};
}

}  // namespace provost

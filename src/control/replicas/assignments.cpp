#include "control/replicas/assignments.h"

#include <thread>

#include "base/ids.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr Duration pause_between_looks_for_answer(25);
constexpr std::chrono::minutes longest_wait_for_replica(5);

std::string insert_assignment(Transaction& transaction, const std::string& replica_id,
                              const std::optional<std::string>& awaited_by,
                              const DutyRequest& request) {
  std::string id = new_id("asg");
  transaction.execute(
      "INSERT INTO assignments (assignment_id, replica_id, awaited_by, request) "
      "VALUES ($1, $2, $3, $4)",
      {id, replica_id, awaited_by, to_record(request)});
  return id;
}

void drop_answered(Transaction& transaction) {
  transaction.execute("DELETE FROM assignments WHERE awaited_by IS NULL AND answer IS NOT NULL");
}

void throw_failure_of(const std::optional<DutyAnswer>& answer) {
  if (answer && answer->failure) {
    throw Error(*answer->failure);
  }
}

}  // namespace

std::optional<DutyAnswer> Assignments::ask(const std::string& replica_id,
                                           const DutyRequest& request) {
  std::optional<DutyAnswer> answer = await(replica_id, post(replica_id, request));
  throw_failure_of(answer);
  return answer;
}

std::vector<DutyAnswer> Assignments::ask_all(const DutyRequest& request) {
  std::vector<DutyAnswer> answers;
  std::optional<DutyAnswer> failed;
  for (bool has_work_moved = true; std::exchange(has_work_moved, false);) {
    std::vector<std::pair<Replica, std::string>> posted;
    for (const Replica& replica : replicas_.all()) {
      posted.emplace_back(replica, post(replica.replica_id, request));
    }
    for (const auto& [replica, id] : posted) {
      const std::optional<DutyAnswer> answer = await(replica.replica_id, id);
      has_work_moved = has_work_moved || (!answer && replica.is_present());
      if (answer) {
        failed = answer->failure ? answer : failed;
        answers.push_back(*answer);
      }
    }
  }
  throw_failure_of(failed);
  return answers;
}

void Assignments::tell(const std::string& replica_id, const DutyRequest& request) {
  Transaction transaction = database_.begin();
  tell(transaction, replica_id, request);
  transaction.commit();
}

void Assignments::tell(Transaction& transaction, const std::string& replica_id,
                       const DutyRequest& request) {
  insert_assignment(transaction, replica_id, std::nullopt, request);
}

std::string Assignments::post(const std::string& replica_id, const DutyRequest& request) {
  Transaction transaction = database_.begin();
  std::string id = insert_assignment(transaction, replica_id, replicas_.own_id(), request);
  transaction.commit();
  return id;
}

std::optional<DutyAnswer> Assignments::await(const std::string& replica_id,
                                             const std::string& assignment_id) {
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_replica;
  std::optional<DutyAnswer> answer;
  bool is_present = true;
  while (!answer && is_present && !is_closed_ && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(pause_between_looks_for_answer);
    is_present = replicas_.find(replica_id).is_present();
    answer = find_record<DutyAnswer>(
        database_.read(),
        "SELECT answer FROM assignments WHERE assignment_id = $1 AND answer IS NOT NULL",
        {assignment_id});
  }
  Transaction transaction = database_.begin();
  transaction.execute("UPDATE assignments SET awaited_by = NULL WHERE assignment_id = $1",
                      {assignment_id});
  drop_answered(transaction);
  transaction.commit();
  if (!answer && is_present) {
    throw Error(ErrorKind::unavailable,
                is_closed_ ? "the daemon is stopping"
                           : "the replica " + replica_id + " has not done its part yet");
  }
  return answer;
}

void Assignments::await_all_like(const DutyRequest& request) const {
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_replica;
  while (const auto busy = database_.read().find_text(
             "SELECT replica_id FROM assignments JOIN replicas USING (replica_id) "
             "WHERE is_present = 1 AND answer IS NULL AND request = $1 LIMIT 1",
             {to_record(request)})) {
    if (is_closed_ || std::chrono::steady_clock::now() > deadline) {
      throw Error(ErrorKind::unavailable, "the replica " + *busy + " has not done its part yet");
    }
    std::this_thread::sleep_for(pause_between_looks_for_answer);
  }
}

std::vector<DutyRequest> Assignments::left_for(Reader& reader, const std::string& replica_id) {
  std::vector<DutyRequest> left;
  reader.for_each("SELECT request FROM assignments WHERE replica_id = $1 AND answer IS NULL",
                  {replica_id},
                  [&](const Row& row) { left.push_back(from_record<DutyRequest>(row.text(0))); });
  return left;
}

std::vector<std::pair<std::string, std::string>> Assignments::waiting() const {
  std::vector<std::pair<std::string, std::string>> found;
  database_.read().for_each(
      "SELECT assignment_id, request FROM assignments WHERE replica_id = $1 AND answer IS NULL "
      "ORDER BY assignment_id",
      {replicas_.own_id()}, [&](const Row& row) { found.emplace_back(row.text(0), row.text(1)); });
  return found;
}

void Assignments::answer(const std::string& assignment_id, const DutyAnswer& answer) {
  Transaction transaction = database_.begin();
  transaction.execute("UPDATE assignments SET answer = $2 WHERE assignment_id = $1",
                      {assignment_id, to_record(answer)});
  drop_answered(transaction);
  transaction.commit();
}

void Assignments::recover() {
  Transaction transaction = database_.begin();
  drop_awaited_by(transaction, replicas_.own_id());
  transaction.commit();
}

void Assignments::drop_awaited_by(Transaction& transaction, const std::string& replica_id) {
  transaction.execute("UPDATE assignments SET awaited_by = NULL WHERE awaited_by = $1",
                      {replica_id});
  drop_answered(transaction);
}

}  // namespace provost

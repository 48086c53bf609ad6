#include "control/ledger/run_checkpoints.h"

#include "control/stored_record.h"

namespace provost {

bool RunCheckpoints::create(Transaction& transaction, const RunCheckpoint& run) {
  lease_.check(transaction);
  return transaction.execute(
             "INSERT INTO runs (tenant, run_id, state, epoch, record) VALUES ($1, $2, $3, $4, $5) "
             "ON CONFLICT (tenant, run_id) DO NOTHING",
             {run.caller.tenant, run.run_id, name_of(run.state), lease_.epoch(), to_record(run)}) >
         0;
}

void RunCheckpoints::update(Transaction& transaction, const RunCheckpoint& run) {
  lease_.check(transaction);
  const std::size_t changed = transaction.execute(
      "UPDATE runs SET state = $3, record = $5 "
      "WHERE tenant = $1 AND run_id = $2 AND epoch = $4 AND state = 'running'",
      {run.caller.tenant, run.run_id, name_of(run.state), lease_.epoch(), to_record(run)});
  if (changed == 0) {
    throw Error(ErrorKind::conflict, "the run " + run.run_id + " is not running in this daemon");
  }
}

std::optional<RunCheckpoint> RunCheckpoints::reopen(Transaction& transaction,
                                                    const std::string& tenant,
                                                    const std::string& run_id) {
  lease_.check(transaction);
  const std::optional<std::string> record = transaction.find_text(
      "SELECT record FROM runs WHERE tenant = $1 AND run_id = $2 "
      "AND state IN ('stopped', 'interrupted')",
      {tenant, run_id});
  if (!record) {
    return std::nullopt;
  }
  auto before = from_record<RunCheckpoint>(*record);
  RunCheckpoint run = before;
  run.state = RunState::running;
  transaction.execute(
      "UPDATE runs SET state = 'running', epoch = $3, record = $4 "
      "WHERE tenant = $1 AND run_id = $2",
      {tenant, run_id, lease_.epoch(), to_record(run)});
  return before;
}

std::size_t RunCheckpoints::interrupt_abandoned(Transaction& transaction) {
  return interrupt(transaction, lease_.replica_id());
}

std::size_t RunCheckpoints::interrupt(Transaction& transaction, const std::string& replica_id) {
  lease_.check(transaction);
  std::vector<RunCheckpoint> runs;
  transaction.for_each("SELECT record FROM runs WHERE epoch <> $1 AND state = 'running' AND " +
                           holder_in("runs") + " = $2",
                       {lease_.epoch(), replica_id}, [&](const Row& row) {
                         runs.push_back(from_record<RunCheckpoint>(row.text(0)));
                       });
  for (RunCheckpoint& run : runs) {
    run.state = RunState::interrupted;
    transaction.execute("UPDATE runs SET state = $3, record = $4 WHERE tenant = $1 AND run_id = $2",
                        {run.caller.tenant, run.run_id, name_of(run.state), to_record(run)});
  }
  return runs.size();
}

std::optional<RunCheckpoint> RunCheckpoints::find(const std::string& tenant,
                                                  const std::string& run_id) const {
  return find_record<RunCheckpoint>(database_.read(),
                                    "SELECT record FROM runs WHERE tenant = $1 AND run_id = $2",
                                    {tenant, run_id});
}

}  // namespace provost

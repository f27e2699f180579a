# Reads one line of figures and judges it, for table.awk and chart.awk.
#
# The rule says what `score` is, which the target bounds:
#   ratio   ours / the peer's, at most        excess  ours - the peer's, at most
#   rate    the peer's / ours, at least       limit   ours, at most
# A line without a target is there for comparison.

BEGIN { FS = "\t" }

{
  work = $1; unit = $2; ours = $3; peer_name = $4; peer = $5; rule = $6; target = $7
  is_quotient = rule == "ratio" || rule == "rate"
  failed = ours == "" || (peer_name != "" && peer == "") || (is_quotient && ours * peer <= 0)

  if (failed) score = ""
  else if (rule == "ratio") score = ours / peer
  else if (rule == "rate") score = peer / ours
  else if (rule == "excess") score = ours - peer
  else score = ours + 0

  if (failed) verdict = "failed"
  else if (target == "") verdict = ""
  else verdict = (rule == "rate" ? score >= target + 0 : score <= target + 0) ? "met" : "missed"
}

(* The depth-first round of N-Queens: writes every solution that starts with one of the boards from
   queen.sml, and counts them in the counter "solutions". *)

val boardSize =
  case Int.fromString (getOpt (Task.param "size", "8")) of
    SOME n => n
  | NONE => raise Fail "the parameter size must be a number"

(* In memory a board lists its rows from the last queen back to the first. *)
fun parse line =
  rev (List.mapPartial Int.fromString (String.tokens (fn c => c = #"-") line))

fun show board = String.concatWith "-" (map Int.toString (rev board))

fun isSafe (row, board) =
  let
    fun clear (_, []) = true
      | clear (gap, other :: rest) =
          other <> row andalso other <> row - gap andalso other <> row + gap andalso clear (gap + 1, rest)
  in
    clear (1, board)
  end

(* Calls f on each board that has one more queen. *)
fun extend f board =
  let
    fun try row =
      if row > boardSize then ()
      else (if isSafe (row, board) then f (row :: board) else (); try (row + 1))
  in
    try 1
  end

fun search (board, missing) =
  if missing = 0 then (Counter.increment ("solutions", 1); MapContext.emit (show board, ""))
  else extend (fn larger => search (larger, missing - 1)) board

fun mloop_map (_, line) =
  let val board = parse line
  in search (board, boardSize - length board)
  end

fun mloop_reduce board = ReduceContext.emit (board, "")

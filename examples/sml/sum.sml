(* Adds up ranges of whole numbers, one number at a time. Each input line is FIRST LAST.

     mloop run sum.sml ranges.txt --split-records 1 *)

fun number text =
  case IntInf.fromString text of
    SOME n => n
  | NONE => raise Fail ("not a number: " ^ text)

fun addRange (next : IntInf.int, last, total) =
  if next > last then total else addRange (next + 1, last, total + next)

fun mloop_map (_, line) =
  case map number (String.tokens Char.isSpace line) of
    [first, last] => MapContext.emit ("sum", IntInf.toString (addRange (first, last, 0)))
  | [] => ()
  | _ => raise Fail "expected FIRST LAST"

fun mloop_reduce key =
  ReduceContext.emit (key, IntInf.toString (foldl op+ 0 (map number (ReduceContext.getValueSet ()))))

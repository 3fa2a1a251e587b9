(* Sorts lines by the text before the tab. The keys start with evenly spread small letters. *)

fun mloop_map (_, line) =
  let val (key, rest) = Substring.splitl (fn c => c <> #"\t") (Substring.full line)
  in MapContext.emit (Substring.string key, Substring.string (Substring.triml 1 rest))
  end

fun mloop_partition (key, parts) = (ord (String.sub (key, 0)) - ord #"a") * parts div 26

fun mloop_reduce key =
  while ReduceContext.nextValue () do ReduceContext.emit (key, ReduceContext.getInputValue ())

(* One round of breadth-first search. Each line is ID<TAB>EDGES|DISTANCE|COLOR, where EDGES is a
   comma-separated list or NULL. The source starts GRAY at distance 0, and the other nodes start WHITE
   at Integer.MAX_VALUE. A round turns the GRAY nodes BLACK and their WHITE neighbours GRAY.

     mloop run graph.sml graph.txt --until-zero gray *)

type node = {edges : string, distance : string, color : string}

fun parse text : node =
  case String.fields (fn c => c = #"|") text of
    edges :: distance :: color :: _ => {edges = edges, distance = distance, color = color}
  | _ => raise Fail "expected EDGES|DISTANCE|COLOR"

fun show ({edges, distance, color} : node) = concat [edges, "|", distance, "|", color]

fun expand (id, {edges, distance, ...} : node) =
  let
    val further = Int.toString (valOf (Int.fromString distance) + 1)
    val visit = show {edges = "NULL", distance = further, color = "GRAY"}
    val neighbours = if edges = "NULL" then [] else String.tokens (fn c => c = #",") edges
  in
    app (fn neighbour => MapContext.emit (neighbour, visit)) neighbours;
    MapContext.emit (id, show {edges = edges, distance = distance, color = "BLACK"})
  end

fun mloop_map (_, line) =
  let
    val (id, rest) = Substring.splitl (fn c => c <> #"\t") (Substring.full line)
    val (id, text) = (Substring.string id, Substring.string (Substring.triml 1 rest))
    val node = parse text
  in
    if #color node = "GRAY" then expand (id, node) else MapContext.emit (id, text)
  end

fun darkness "BLACK" = 2
  | darkness "GRAY" = 1
  | darkness _ = 0

fun steps ({distance, ...} : node) = getOpt (Int.fromString distance, valOf Int.maxInt)

fun merge (a : node, b : node) =
  { edges = #edges (if #edges a = "NULL" then b else a)
  , distance = #distance (if steps b < steps a then b else a)
  , color = #color (if darkness (#color b) > darkness (#color a) then b else a)
  }

(* Most values are the same visit over again, and those need no parsing. *)
fun mergeValues () =
  let
    fun loop (node, previous) =
      if not (ReduceContext.nextValue ()) then node
      else
        let val text = ReduceContext.getInputValue ()
        in loop (if text = previous then node else merge (node, parse text), text)
        end
  in
    loop ({edges = "NULL", distance = "Integer.MAX_VALUE", color = "WHITE"}, "")
  end

fun mloop_combine id = ReduceContext.emit (id, show (mergeValues ()))
val useCombiner = true

fun mloop_reduce id =
  let val node = mergeValues ()
  in
    Counter.increment ("gray", if #color node = "GRAY" then 1 else 0);
    ReduceContext.emit (id, show node)
  end

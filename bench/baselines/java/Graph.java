import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.StringTokenizer;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Breadth-first search over lines ID, tab, EDGES|DISTANCE|COLOR: a job a round, until none is gray. A map
 * task visits each neighbour once, as examples/graph.py does. With the setting "per-edge" it emits a
 * record for each edge and leaves them to the combiner, as the thesis and examples/sml/graph.sml do.
 */
public class Graph {
  enum Color { WHITE, GRAY, BLACK }

  private static final Color[] COLORS = Color.values();
  private static final String FAR = "Integer.MAX_VALUE";

  public static class Node implements Writable {
    final Text edges = new Text();
    int distance;
    Color color;

    void set(String edges, int distance, Color color) {
      this.edges.set(edges);
      this.distance = distance;
      this.color = color;
    }

    @Override
    public void write(DataOutput out) throws IOException {
      edges.write(out);
      WritableUtils.writeVInt(out, distance);
      out.writeByte(color.ordinal());
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      edges.readFields(in);
      distance = WritableUtils.readVInt(in);
      color = COLORS[in.readByte()];
    }

    @Override
    public String toString() {
      String list = edges.getLength() == 0 ? "NULL" : edges.toString();
      return list + "|" + (distance == Integer.MAX_VALUE ? FAR : distance) + "|" + color;
    }
  }

  public static class Expand extends Mapper<Text, Text, IntWritable, Node> {
    private final IntWritable id = new IntWritable();
    private final Node node = new Node();
    private final Map<Integer, BitSet> reached = new HashMap<>();
    private boolean perEdge;

    @Override
    protected void setup(Context context) {
      perEdge = context.getConfiguration().getBoolean("per-edge", false);
    }

    @Override
    protected void map(Text name, Text value, Context context) throws IOException, InterruptedException {
      String[] fields = value.toString().split("\\|");
      String edges = fields[0].equals("NULL") ? "" : fields[0];
      int distance = fields[1].equals(FAR) ? Integer.MAX_VALUE : Integer.parseInt(fields[1]);
      Color color = Color.valueOf(fields[2]);
      if (color == Color.GRAY) {
        node.set("", distance + 1, Color.GRAY);
        BitSet visits = reached.computeIfAbsent(distance + 1, further -> new BitSet());
        for (StringTokenizer neighbours = new StringTokenizer(edges, ","); neighbours.hasMoreTokens(); ) {
          id.set(Integer.parseInt(neighbours.nextToken()));
          if (perEdge) {
            context.write(id, node);
          } else {
            visits.set(id.get());
          }
        }
        color = Color.BLACK;
      }
      id.set(Integer.parseInt(name.toString()));
      node.set(edges, distance, color);
      context.write(id, node);
    }

    @Override
    protected void cleanup(Context context) throws IOException, InterruptedException {
      for (Map.Entry<Integer, BitSet> level : reached.entrySet()) {
        node.set("", level.getKey(), Color.GRAY);
        for (int neighbour : level.getValue().stream().toArray()) {
          id.set(neighbour);
          context.write(id, node);
        }
      }
    }
  }

  public static class Merge extends Reducer<IntWritable, Node, IntWritable, Node> {
    final Node merged = new Node();

    @Override
    protected void reduce(IntWritable id, Iterable<Node> nodes, Context context)
        throws IOException, InterruptedException {
      merged.set("", Integer.MAX_VALUE, Color.WHITE);
      for (Node node : nodes) {
        if (node.edges.getLength() > 0) {
          merged.edges.set(node.edges);
        }
        merged.distance = Math.min(merged.distance, node.distance);
        merged.color = COLORS[Math.max(merged.color.ordinal(), node.color.ordinal())];
      }
      context.write(id, merged);
    }
  }

  public static class MergeAndCount extends Merge {
    @Override
    protected void reduce(IntWritable id, Iterable<Node> nodes, Context context)
        throws IOException, InterruptedException {
      super.reduce(id, nodes, context);
      context.getCounter(merged.color).increment(1);
    }
  }

  public static void main(String[] commandLine) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(commandLine);
    String[] args = options.getRemainingArgs();
    Path input = new Path(args[0]);
    FileSystem files = input.getFileSystem(options.getConfiguration());
    long gray = 1;
    for (int round = 0; gray > 0; round++) {
      Job job = Job.getInstance(options.getConfiguration(), "graph search " + round);
      job.setJarByClass(Graph.class);
      job.setInputFormatClass(KeyValueTextInputFormat.class);
      job.setMapperClass(Expand.class);
      job.setCombinerClass(Merge.class);
      job.setReducerClass(MergeAndCount.class);
      job.setOutputKeyClass(IntWritable.class);
      job.setOutputValueClass(Node.class);
      FileInputFormat.addInputPath(job, input);
      input = new Path(args[1] + "-" + round);
      FileOutputFormat.setOutputPath(job, input);
      if (!job.waitForCompletion(true)) {
        System.exit(1);
      }
      gray = job.getCounters().findCounter(Color.GRAY).getValue();
    }
    System.exit(files.rename(input, new Path(args[1])) ? 0 : 1);
  }
}
